heat_template_version: 2021-04-16

description: |
  A MariaDB Galera cluster that forms itself from the list of its own addresses.
  On the local cloud, the machine needs mariadb-server, mariadb-backup, galera-4 and socat.

    stoker up galera examples/galera-cluster/cluster.yaml
    stoker scale galera members 4 --wait
    stoker outputs galera cluster_sizes

parameters:
  size: {type: number, default: 3, constraints: [range: {min: 1}]}

convergence:
  drift: repair
  interval: 5

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {remote_mode: remote_group_id}

  members:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {max_batch_size: 1}    # one change at a time keeps the quorum
    properties:
      count: {get_param: size}
      resource_def:
        type: member.yaml
        properties:
          name: galera-%index%
          firewall: {get_resource: firewall}
          peers: {get_attr: [members, address]}
          founded: {get_attr: [members, founded]}

outputs:
  cluster_sizes:
    description: The size of the cluster, as each member last reported it.
    value: {get_attr: [members, cluster_size]}
  addresses:
    description: Where the members reach each other.
    value: {get_attr: [members, address]}
