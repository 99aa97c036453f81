"""Run the real OpenStack Heat on 127.0.0.1, with no cloud, as a peer and oracle.

    python tools/heat_peer start DIR [PORT]   install in DIR/venv, start, print the environment
    python tools/heat_peer env   DIR [PORT]   print the environment, for the shell to eval
    python tools/heat_peer stop  DIR [PORT]   stop what `start` started; stacks are kept

PORT (default 18004) is the Heat API, PORT+1 a stub identity service, PORT+2 MariaDB.
State and logs are in DIR/run-PORT; remove that folder for an empty Heat.
Anyone who can reach 127.0.0.1 is admin: this is a test fixture, not a deployment.

Heat 27 has no heat-all and no heat-api program, so `server.py` puts Heat's own
engine and Heat's own WSGI application in one process, joined by oslo.messaging's
in-memory transport.  Heat's behaviour is changed only by HEAT_PEER_NO_SLEEP.

    HEAT_PEER_DB=mariadb       the default where mariadbd is installed (Debian:
                               mariadb-server-core and mariadb-client-core)
    HEAT_PEER_DB=sqlite        otherwise: WAL, no id reuse, serial transactions;
                               less CPU, but now and then "database is locked"
    HEAT_PEER_DB=sqlite-stock  SQLite as Heat sets it up (breaks on update)
    HEAT_PEER_NO_SLEEP=1       drop the 1 s that Heat sleeps after starting each
                               resource with no dependencies (engine/stack.py)
    HEAT_PEER_THREADS=N        RPC pool size (64, as in Heat); each nested stack in
                               progress holds a thread, so raise it for big groups
    HEAT_PEER_STOCK_RPC=1      keep the in-memory transport's 50 ms sleep-and-poll
    HEAT_PEER_CONF=FILE        one more heat.conf, read last
"""
