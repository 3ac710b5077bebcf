# shellcheck shell=bash
# Puts the Slurm that /lab/slurm links to in place of Debian's, under the units of its own source tree.

prefix=$(readlink /lab/slurm)
ln -sft /usr/bin "$prefix"/bin/*
ln -sft /usr/sbin "$prefix"/sbin/*
find "$prefix" -name pam_slurm_adopt.so -exec ln -sft /lib/x86_64-linux-gnu/security {} +
cp /lab/units/*.service /etc/systemd/system/
systemctl daemon-reload
