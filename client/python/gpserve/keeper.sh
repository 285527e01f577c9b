#!/bin/sh
# Runs an engine in a new folder until standard input ends, and then removes both. The kernel ends
# that input however Python dies, which is why Python does not do this itself. It must be started in
# a session of its own.
#
#   keeper.sh FOLDER COMMAND...
folder=$1
shift
exec 3<&0

# In the background, so as to be no child of Python's: joblib kills a worker with all its children.
(
  mkdir -m 700 "$folder" || exit
  "$@" 3<&- &
  exec >/dev/null 2>&1 # The engine alone holds these now, so they end when it does.
  trap : HUP INT TERM
  read -r _ <&3
  trap '' HUP INT TERM
  kill 0
  wait
  rm -rf "$folder"
) &
