# shellcheck shell=bash disable=SC2034
# How each stage's jobs run. --cmd replaces $cmd, and the options after it still apply.
#
#   run                      on this machine
#   slurm                    job arrays through sbatch; other words go to it: "slurm --partition=short --time=30"
#   run.pl, queue.pl, ...    a site's own Kaldi runner
#
# Each takes --mem, --num-threads and --max-jobs-run.

cmd=${cmd:-run}

data_cmd="$cmd --mem 2G"
rooms_cmd="$cmd --mem 4G"
features_cmd="$cmd --mem 4G"
means_cmd="$cmd --mem 2G"
background_cmd="$cmd --mem 2G --num-threads 1"
speakers_cmd="$cmd --mem 2G"
scores_cmd="$cmd --mem 2G"
report_cmd="$cmd --mem 4G"
