"""The probe engine: relations, logical types and fingerprints over any SQL engine."""
