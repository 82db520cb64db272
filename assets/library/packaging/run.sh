#!/bin/sh
# Checks and times the library at its tuned sizes. Further arguments, such as --compare, go to the client.
status=0
for parameters in "$(dirname "$0")"/../source/ClientParameters_*.ini; do
    tensile client --config-file "$parameters" "$@" || status=1
done
exit $status
