heat_template_version: 2021-04-16

description: Any server, with its name in the site's zone.

wraps: server

parameters:
  name: {type: string, default: ""}
  site_zone: {type: string}

resources:
  zone:
    type: Stoker::DNS::Zone
    properties:
      name: {get_param: site_zone}
      connection: site_dns

  server:
    type: OS::Nova::Server
    relationships:
      - named_in:
          target: zone
          name:
            if:
              - equals: [{get_param: name}, ""]
              - {get_param: OS::stack_id}
              - str_replace:
                  template: {get_param: name}
                  params: {" ": "-", "@": "-"}
