"""Publishing a map in etcd. The readers are in `stoker.etcd`."""
