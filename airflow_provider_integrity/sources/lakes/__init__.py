"""Delta Lake and Iceberg tables, read through their own libraries at one version."""
