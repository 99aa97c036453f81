#!/bin/sh
# Inputs: name, address, peers, founded, and deploy_action.
set -eu
export ETCDCTL_API=3
me="http://$address:2380"
others=$(for peer in $peers; do [ "$peer" = "$address" ] || echo "$peer:2379"; done | paste -sd,)

# etcd refuses a change of members for some seconds after the last one.
retry() {
    tries=$1; shift
    until "$@"; do
        [ $((tries -= 1)) -gt 0 ] || return 1
        sleep 0.5
    done
}
ask() { etcdctl --endpoints "${others:-$address:2379}" --command-timeout 2s "$@"; }
keep_only() {
    listed=$(ask member list) || return
    echo "$listed" | while IFS=', ' read -r id rest; do
        host=${rest#*http://}
        case " $1 " in *" ${host%%:*} "*) ;; *) ask member remove "$id" || return ;; esac
    done
}
leave() { keep_only "$(echo "$others" | sed 's/:2379,*/ /g')"; }
add() { leave && ask member add "$name" --peer-urls "$me" >/var/lib/etcd.env; }

case $deploy_action in
CREATE)
    if [ -d /var/lib/etcd/member ]; then
        :    # it was stopped, and its disk says which cluster it is in
    elif [ -n "$others" ]; then
        retry 120 add    # a repaired member first takes out the one that died at its address
        eval "$(grep ^ETCD_INITIAL_CLUSTER /var/lib/etcd.env | sed 's/^/export /')"
    elif [ "$founded" = False ]; then
        export ETCD_INITIAL_CLUSTER="$name=$me"
    else
        echo "the cluster has no other member to join: restore it from a backup" >&2
        exit 1
    fi
    setsid etcd --name "$name" --data-dir /var/lib/etcd \
        --listen-peer-urls "$me" --initial-advertise-peer-urls "$me" \
        --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls "http://$address:2379" \
        >/var/log/etcd.log 2>&1 &
    retry 120 etcdctl --command-timeout 1s endpoint health
    ;;
UPDATE)
    # A member that was dead when it left could not take itself out.
    others="$address:2379"
    retry 120 keep_only "$peers"
    ;;
DELETE)
    # If this fails, the others do it; and when the whole cluster goes, it does not matter.
    [ -z "$others" ] || retry 2 leave || true
    ;;
esac
