"""Try the steps: `local_copy` copies the members, `rehearsing` changes and audits them, `repointing` moves facts."""
