"""From decisions to edits: `matching` finds the members, `ruling` vets their choices, `editing` spells those."""
