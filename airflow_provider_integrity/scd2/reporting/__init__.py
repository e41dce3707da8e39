"""Step 3: rank what was found, and fetch what a report shows of it. `listing.Listing` leads."""
