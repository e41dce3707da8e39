"""What speaks against a rule. `objections` weighs it for each member, before any step is rehearsed."""
