# shellcheck shell=bash
# Lets the tests run the manual's commands as they are written.

# block PAGE NAME: the fenced block that follows "<!-- NAME -->". Fails without one.
block() { sed -n "/^<!-- $2 -->\$/,/^\`\`\`\$/p" "${project:-/project}/docs/$1" | sed '1,2d;$d' | grep ''; }
