heat_template_version: 2021-04-16
description: The shop's network, as a stack of its own.

parameters:
  adopt: {type: json, default: {}, description: The id of each resource to take over. Others are made.}

resources:
  network:
    type: OS::Neutron::Net
    adopt: {get_param: [adopt, network]}
  subnet:
    type: OS::Neutron::Subnet
    adopt: {get_param: [adopt, subnet]}
    properties: {network: {get_resource: network}, cidr: 10.30.0.0/24}
  router:
    type: OS::Neutron::Router
    adopt: {get_param: [adopt, router]}
    properties: {external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    adopt: {get_param: [adopt, interface]}
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}

outputs:
  subnet: {value: {get_resource: subnet}}
