# Each target sets up what it needs, in .venv and .tools. See docs/development.md.
PYTHON ?= python3
WORKERS ?= 2
ARGS ?=
PRELOAD ?=

RUN := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: help demo test test-quick lint format bench screenshots schemas public-names check-install servers clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

demo: .venv/.runtime ## Run the example DAGs in a throwaway Airflow home
	@$(RUN) python scripts/demo.py

test: .venv/.dev servers ## Run the tests, and name those left out (ARGS goes to pytest)
	$(RUN) $(if $(PRELOAD),LD_PRELOAD=$(PRELOAD)) pytest -q -n $(WORKERS) --dist loadgroup -rsfE --no-fold-skipped $(ARGS)

test-quick: .venv/.dev ## Run a sample of the tests, with no server, in about three minutes (ARGS goes to pytest)
	$(RUN) pytest -q -n $(WORKERS) --dist loadgroup --quick $(ARGS)

lint: .venv/.dev ## Check style, types and the layers
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

format: .venv/.dev ## Fix what ruff can
	.venv/bin/ruff check --fix-only
	.venv/bin/ruff format

bench: .venv/.dev servers ## Measure speed beside the peers (ARGS goes to the benchmark)
	@$(PYTHON) scripts/install.py peers
	$(RUN) python -m benchmark $(ARGS)

screenshots: .venv/.dev servers ## Redraw the pictures in docs/images
	$(RUN) python scripts/screenshots.py

schemas: .venv/.dev ## Rewrite the JSON Schemas in docs/schemas
	$(RUN) python tests/model/test_schemas.py

public-names: .venv/.dev ## At a release, add its new names and arguments to those that the tests hold
	$(RUN) python -m tests.support.public_names record

check-install: ## Try the wheel, the sdist, git, the extras, and the versions claimed (ARGS picks some)
	$(PYTHON) scripts/check_install.py $(ARGS)

servers:
	@$(PYTHON) scripts/install.py servers

.venv/.runtime .venv/.dev: .venv/.%: pyproject.toml
	@$(PYTHON) scripts/install.py $*
	@touch $@

clean: ## Remove the environments
	rm -rf .venv .tools
