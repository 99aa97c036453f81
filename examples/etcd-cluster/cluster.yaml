heat_template_version: 2021-04-16

description: |
  An etcd cluster that forms itself from the list of its own addresses, and repairs itself.
  On the local cloud, the machine needs the packages etcd-server and etcd-client.

    stoker up etcd examples/etcd-cluster/cluster.yaml
    stoker scale etcd members 5
    stoker exec etcd members.0 -- etcdctl member list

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
        - {protocol: tcp, port_range_min: 2379, port_range_max: 2379}
        - {protocol: tcp, port_range_min: 2380, port_range_max: 2380, remote_mode: remote_group_id}

  members:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {max_batch_size: 1}    # one change at a time keeps the quorum
    properties:
      count: {get_param: size}
      resource_def:
        type: member.yaml
        properties:
          name: etcd-%index%
          firewall: {get_resource: firewall}
          peers: {get_attr: [members, address]}
          founded: {get_attr: [members, founded]}

outputs:
  endpoints:
    description: Where clients reach each member.
    value: {get_attr: [members, endpoint]}
  addresses:
    description: Where the members reach each other.
    value: {get_attr: [members, address]}
