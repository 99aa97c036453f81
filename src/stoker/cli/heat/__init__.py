"""Reading stacks from Heat: by its API as a tenant, or from its database as its operator."""
