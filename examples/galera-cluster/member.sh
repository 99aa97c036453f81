#!/bin/sh
# Inputs: address, peers, founded, and deploy_action. Output: cluster_size.
set -eu
PATH=$PATH:/usr/sbin
status() { mariadb -Nse "SHOW STATUS LIKE '$1'" 2>/dev/null | cut -f2; }

if [ "$deploy_action" = DELETE ]; then
    mariadb-admin shutdown || true    # a clean leave costs the others no vote
    exit
fi

# The list matters only at a start: a running member learns of others from the cluster.
mkdir -p /etc/mysql /run/mysqld
cat >/etc/mysql/my.cnf <<END
[mariadbd]
user = root
datadir = /var/lib/mysql
binlog_format = ROW
innodb_buffer_pool_size = 32M
innodb_log_file_size = 16M
wsrep_on = ON
wsrep_provider = /usr/lib/galera/libgalera_smm.so
wsrep_provider_options = gcache.size=16M
wsrep_node_address = $address
wsrep_sst_method = mariabackup
wsrep_sst_auth = root:
wsrep_cluster_address = gcomm://$peers
END

if [ "$deploy_action" = CREATE ]; then
    first=
    if [ "$peers" = "$address" ] && [ "$founded" = False ]; then
        mariadb-install-db --wsrep-on=OFF --skip-test-db --skip-name-resolve >/dev/null
        first=--wsrep-new-cluster
    fi
    mkdir -p /var/lib/mysql
    setsid mariadbd --skip-name-resolve $first >/var/log/mariadb.log 2>&1 &
    daemon=$!
    until [ "$(status wsrep_local_state_comment)" = Synced ]; do
        kill -0 $daemon || { tail -20 /var/log/mariadb.log >&2; exit 1; }
        sleep 0.5
    done
fi
printf %s "$(status wsrep_cluster_size)" >"$heat_outputs_path.cluster_size"
