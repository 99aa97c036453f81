heat_template_version: 2021-04-16

description: One member of the Galera cluster.

parameters:
  name: {type: string}
  firewall: {type: string}
  peers: {type: comma_delimited_list, description: "Every member's address, this one's too."}
  founded: {type: boolean, description: Whether the cluster has ever been complete.}
  image: {type: string, default: sandbox}
  flavor: {type: string, default: m1.small}
  network: {type: string, default: private}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      security_groups: [{get_param: firewall}]
      network: {get_param: network}

  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      user_data_format: SOFTWARE_CONFIG
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [port: {get_resource: port}]

  script:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: {get_file: member.sh}
      outputs: [name: cluster_size]

  galera:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: script}
      actions: [CREATE, UPDATE, DELETE]
      input_values:
        address: {get_attr: [port, fixed_ips, 0, ip_address]}
        peers: {list_join: [",", {get_param: peers}]}
        founded: {get_param: founded}

outputs:
  address:
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
  cluster_size:
    value: {get_attr: [galera, cluster_size]}
