# Let only the user stoker read this file.
clouds:
  # The user in [trustee] of heat.conf, for whom Heat's trusts were made. It needs the role service.
  heat:
    region_name: RegionOne
    interface: internal
    auth:
      auth_url: https://identity.example.com/v3
      username: heat
      password: CHANGE-ME
      user_domain_name: Default
      project_name: service
      project_domain_name: Default
  # stack_domain_admin of heat.conf, who removes the users that Heat made for guests.
  heat-domain:
    region_name: RegionOne
    interface: internal
    auth:
      auth_url: https://identity.example.com/v3
      username: heat_domain_admin
      password: CHANGE-ME
      user_domain_name: heat
      domain_name: heat
