"""The keeper: the one process, for each state folder, that holds the local cloud's namespaces.

It runs while the records hold a server, a floating IP or a load balancer. All that it makes hangs
on its own descriptors, pipes and threads, so when it ends, however it ends, nothing is left: to the
cloud, that is a reboot. A new keeper builds the networks again from the records.

It is root somewhere: on the machine if Stoker is, and otherwise in a user namespace of its own.
Each server is root in a further user namespace, which does not own the server's network
namespace. So a server cannot change its addresses, or the nftables rules that guard it.

Each request has a thread, and so has each server. One event loop relays all traffic. Network and
mount namespaces are entered by single threads, which never return to other work.
"""
