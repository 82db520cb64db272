# The tests of `--slurm` start a one-node cluster of their own, on the loopback interface.
if ! command -v slurmctld slurmd sbatch munged | wc -l | grep -qx 4; then
  apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client munge
fi
