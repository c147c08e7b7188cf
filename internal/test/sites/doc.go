// Package sites tests the library under gVisor, on FUSE, in a cgroup and under Slurm. Its tests
// need root and the build tag sites, and a network and mounts of their own: run .ci/run sites.
package sites
