"""A PostgreSQL role with no rights but those that a test grants."""

from dataclasses import replace


def as_role(postgres, grants, attributes=""):
    """The same database, with the URL of a new role. `grants` calls it {role}."""
    role = f"role_{postgres.name}"
    postgres.execute(f"CREATE ROLE {role} LOGIN {attributes}; {grants.format(role=role)}")
    return replace(postgres, url=postgres.url.replace("//postgres@", f"//{role}@"))
