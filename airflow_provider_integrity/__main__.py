"""`python -m airflow_provider_integrity` is the `integrity` command."""

from .cli import main

raise SystemExit(main())
