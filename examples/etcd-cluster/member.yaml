heat_template_version: 2021-04-16

description: One member of the etcd cluster. Its port, and so its address, outlives its server.

parameters:
  name: {type: string}
  firewall: {type: string}
  peers: {type: comma_delimited_list, description: "Every member's address, this one's too."}
  founded: {type: boolean, description: Whether the cluster has ever been complete.}
  image: {type: string, default: sandbox}
  flavor: {type: string, default: m1.small}
  network: {type: string, default: private}
  public_network: {type: string, default: public}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      security_groups: [{get_param: firewall}]

  floating_ip:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: port}

  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [port: {get_resource: port}]
      user_data_format: SOFTWARE_CONFIG

  script:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: {get_file: member.sh}

  etcd:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: script}
      actions: [CREATE, UPDATE, DELETE]
      input_values:
        name: {get_param: name}
        address: {get_attr: [port, fixed_ips, 0, ip_address]}
        peers: {list_join: [" ", {get_param: peers}]}
        founded: {get_param: founded}

outputs:
  address:
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
  endpoint:
    value:
      make_url:
        scheme: http
        host: {get_attr: [floating_ip, floating_ip_address]}
        port: {get_attr: [floating_ip, show, forwarded_ports, "2379"]}
