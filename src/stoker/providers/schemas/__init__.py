"""The `OS::Nova` and `OS::Neutron` types, as far as they are the same on every cloud.

Each class has Heat's properties and attributes, answers the pure questions, and has no actions.
A cloud subclasses it. `stoker validate` loads these modules, so they import nothing slow.
"""
