# Each rule here takes the place of its default. Heat's own policy file can be used as it is.

# As in Heat, a reader may not validate a template.
"stacks:validate_template": "role:member and project_id:%(project_id)s"
# Members may make provider networks, where Neutron lets them.
"resource_types:OS::Neutron::ProviderNet": "role:member"
