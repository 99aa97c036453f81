"""Walking the graph and applying each step, within the policy and the rollout's batches."""
