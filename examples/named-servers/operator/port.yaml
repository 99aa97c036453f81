heat_template_version: 2021-04-16

description: Any port, with an address from the site's pool.

wraps: port

parameters:
  site_range: {type: string}

resources:
  pool:
    type: Stoker::IPAM::Pool
    properties:
      name: site
      cidr: {get_param: site_range}

  address:
    type: Stoker::IPAM::Address
    properties:
      pool: {get_resource: pool}

  port:
    type: OS::Neutron::Port
    properties:
      fixed_ips:
        - ip_address: {get_attr: [address, address]}
