"""Run real OpenStack API services on 127.0.0.1, with little behind them.

    python tools/testcloud up DIR [--reset]   install, start, seed; print the clouds.yaml path
    python tools/testcloud image DIR          after up, as root: build the image of real guests
    python tools/testcloud stop-heat DIR      stop Heat alone; `up` starts it again
    python tools/testcloud down DIR           stop everything (the data stays)
    python tools/testcloud status DIR         list the processes and their memory

Each OpenStack project runs as one process: its WSGI application and its RPC
services share oslo.messaging's in-memory transport, so no broker is needed.
Projects talk to each other over HTTP, and keep their data in a private
MariaDB. Only the drivers at the very bottom are fakes. Aodh and Gnocchi are
APIs alone: alarms are checked and stored, but never evaluated. Barbican encrypts
in software, and Swift keeps one replica. Glance downloads images only from
127.0.0.1.

All of this is RegionOne. RegionTwo shares Keystone, and has only a Heat and a
Neutron of its own.

clouds.yaml holds "demo" (role member), "admin", and "stoker" (role member in
the project "service"). Seeded: flavors m1.tiny, m1.small and m1.medium, images
tiny and tiny2, networks private and public (external) with a router between
them, and Gnocchi's resource type "instance". Nova, Neutron and Cinder list at
most 20 items to a page. Volumes can be backed up and servers imaged, which fails
for those with the metadata testcloud_backup=fail or testcloud_image=fail.

A server boots for real if its image has the property testcloud_guest_ports. It is
a container of Debian 12 with systemd, cloud-init and Heat's agents, which reads
Nova's config drive. It has no network but its own loopback, where the ports that
the property lists are relayed to the machine's. Guests need root, mmdebstrap,
systemd-nspawn and nftables.

Needs Linux, Python 3.11 and MariaDB's server (installed with apt when it is
missing and we are root). The commands use only the standard library; the
services run on the Python in DIR/venv, through the module `child`.
"""
