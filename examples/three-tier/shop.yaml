heat_template_version: 2021-04-16
description: A load balancer, autoscaled web servers, and a database on a volume.
convergence: {drift: repair, interval: 2}

parameters:
  release: {type: string, default: "1", description: What the web servers say that they run.}
  database_port: {type: number, default: 8080, description: Where they look for the database.}
  scale_in_after: {type: number, default: 300}

resources:
  network: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 10.30.0.0/24}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}

  disk:
    type: OS::Cinder::Volume
    protect: true
    properties: {size: 1}
  database:
    type: OS::Nova::Server
    properties:
      image: sandbox
      flavor: m1.small
      networks: [subnet: {get_resource: subnet}]
      block_device_mapping_v2: [{volume_id: {get_resource: disk}, device_name: vdb, boot_index: -1}]
      user_data_format: RAW
      user_data: {get_file: database.sh}

  web:
    type: OS::Heat::AutoScalingGroup
    depends_on: monitor
    relationships:
      - member_of: {target: pool, port: 8080, timeout: 15}
    properties:
      min_size: 2
      max_size: 4
      rolling_updates: {min_in_service: 2, max_batch_size: 1}
      resource:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          networks: [subnet: {get_resource: subnet}]
          user_data_format: RAW
          user_data:
            str_replace:
              template: {get_file: web.sh}
              params:
                $release: {get_param: release}
                $host: {get_attr: [database, first_address]}
                $port: {get_param: database_port}
  scaler:
    type: Stoker::Autoscaler
    properties:
      group: {get_resource: web}
      metric: {pool: {get_resource: pool}}
      per_member: 10
      scale_in_after: {get_param: scale_in_after}

  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: {get_resource: subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTP, delay: 1, timeout: 5, max_retries: 2}
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [balancer, vip_port_id]}}

outputs:
  url:
    description: The shop. The local cloud forwards a higher port where it cannot have port 80.
    value:
      str_replace:
        template: http://ADDRESS:PORT/
        params:
          ADDRESS: {get_attr: [ip, floating_ip_address]}
          PORT: {get_attr: [ip, show, forwarded_ports, "80"]}
