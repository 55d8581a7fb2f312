# shellcheck shell=bash
# A two-node Slurm on loopback, with a configuration and a munge socket of its own. Needs root.

slurm_pids=()
slurm_home=

# Starts a daemon under the host name localhost, since Slurm binds to its host's address.
slurm_daemon() {
    unshare --uts sh -c 'hostname localhost && exec "$@"' sh "$@" >>"$slurm_home/log" 2>&1 </dev/null &
    slurm_pids+=("$!")
}

slurm_await() {
    local deadline=$((SECONDS + 30))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            cat "$slurm_home/log" >&2
            return 1
        fi
        sleep 0.1
    done
}

slurm_nodes_are_idle() {
    [[ $(SLURM_CONF=$slurm_home/slurm.conf sinfo --noheader --states=idle --format=%D) == 2 ]]
}

# Exports PROCTOR_TEST_SLURM_CONF once the cluster takes jobs.
slurm_start() {
    local PATH=$PATH:/usr/sbin ports node
    ((EUID == 0)) && command -v slurmctld slurmd munged >/dev/null && unshare --uts true || return 1
    slurm_home=$(mktemp -d /tmp/proctor-slurm.XXXXXX)
    chmod 755 "$slurm_home"
    read -ra ports < <(python3 -c 'import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(server.getsockname()[1] for server in held))')
    mkdir "$slurm_home"/{state,one,two}
    cat >"$slurm_home/slurm.conf" <<CONF
ClusterName=proctor
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmUser=root
AuthInfo=socket=$slurm_home/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$slurm_home/state
SlurmctldPidFile=$slurm_home/slurmctld.pid
SlurmdPidFile=$slurm_home/%n.pid
SlurmdSpoolDir=$slurm_home/%n
TmpFS=$slurm_home/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=${ports[1]} CPUs=4
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=${ports[2]} CPUs=4
PartitionName=all Nodes=one,two Default=YES OverSubscribe=FORCE:8
CONF
    (umask 077 && head -c 128 /dev/urandom >"$slurm_home/munge.key")
    slurm_daemon munged --foreground --force --socket="$slurm_home/munge.socket" \
        --key-file="$slurm_home/munge.key" --pid-file="$slurm_home/munge.pid" \
        --seed-file="$slurm_home/munge.seed"
    slurm_await test -S "$slurm_home/munge.socket" || return 1
    slurm_daemon slurmctld -D -f "$slurm_home/slurm.conf"
    for node in one two; do
        slurm_daemon slurmd -D -N "$node" -f "$slurm_home/slurm.conf"
    done
    slurm_await slurm_nodes_are_idle || return 1
    export PROCTOR_TEST_SLURM_CONF=$slurm_home/slurm.conf
}

slurm_stop() {
    ((${#slurm_pids[@]})) || return 0
    kill "${slurm_pids[@]}" 2>/dev/null || true
    wait "${slurm_pids[@]}" || true
    rm -rf "$slurm_home"
}
