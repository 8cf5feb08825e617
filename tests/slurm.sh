#!/usr/bin/env bash
# A one-node Slurm on loopback for the tests, from Debian's slurmctld, slurmd, slurm-client and munge. Needs root.
#   tests/slurm.sh start DIR && SLURM_CONF=DIR/slurm.conf tests/run.sh; tests/slurm.sh stop DIR
set -euo pipefail
dir=${2:?usage: slurm.sh start|stop DIR}
export SLURM_CONF=$dir/slurm.conf

if [ "$1" = stop ]; then
  for daemon in slurmd slurmctld munged; do
    if [ -f "$dir/$daemon.pid" ]; then kill "$(<"$dir/$daemon.pid")" || true; fi
  done
  exit
fi

mkdir -p "$dir/state" "$dir/spool"
chmod 755 "$dir"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
# A small array limit, so that tests can pass it.
MaxArraySize=4
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
NodeName=localhost CPUs=2 RealMemory=16000
PartitionName=debug Nodes=localhost Default=YES State=UP
CONF
mungekey --create --force --keyfile "$dir/munge.key"
munged --force --key-file "$dir/munge.key" --socket "$dir/munge.sock" --pid-file "$dir/munged.pid" \
  --log-file "$dir/munged.log" --seed-file "$dir/munged.seed"
slurmctld
slurmd -N localhost
for _ in {1..60}; do
  [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ] && exit
  sleep 0.5
done
echo "Slurm did not come up" >&2
exit 1
