# shellcheck shell=bash
# The part of `check` that chooses the benchmarks, runs them under a watch, and times the peers.

# A job must be timed on each GPU backend: at the sizes named here, or else at its last one.
main_sizes='gravity/(f32/262144|f64/65536)|(knn|batches)/.*|(tree|multipole)/f32/1000000'
main_sizes+='|(step-cells|melt|melt-potential)/f32/32000|salt/f32/32768'

# The ids in the order in which the program runs them, and each one's rate or why it has none.
ids=()
declare -A outcomes=()

# Sets `ids` and sorts them into the lists `main`, `other_sizes` and `on_cpu`.
choose_benchmarks() {
  local id job backend variant
  local -A named=() last=() on_gpu=() jobs=()
  main=() other_sizes=() on_cpu=()
  timeout -k 2 "$one_job" ./throughput --bench --list >"$work/list" 2>>"$out/benchmarks.log" ||
    fail "benchmarks: the program **could not list** them"
  while IFS=/ read -r job backend variant; do
    [[ " ${present[*]} ndarray " == *" $backend "* ]] || continue
    ids+=("$job/$backend/$variant")
    last[$job/$backend]=$variant jobs[$job]=1
    [[ ! $job/$variant =~ ^($main_sizes)$ ]] || named[$job/$backend]=1
    [ "$backend" = ndarray ] || on_gpu[$job]=1
  done < <(sed -n 's/: benchmark$//p' "$work/list")

  for id in "${ids[@]}"; do
    IFS=/ read -r job backend variant <<<"$id"
    if [[ $job/$variant =~ ^($main_sizes)$ ]] ||
      [[ -z ${named[$job/$backend]:-} && $variant == "${last[$job/$backend]}" ]]; then
      if [[ $backend == ndarray && -n ${on_gpu[$job]:-} ]]; then on_cpu+=("$id"); else main+=("$id"); fi
    elif [ "$backend" != ndarray ]; then
      other_sizes+=("$id")
    else
      continue
    fi
    outcomes[$id]='not run'
  done

  for backend in "${present[@]}"; do
    local lacking=''
    for job in "${!jobs[@]}"; do [ -n "${last[$job/$backend]:-}" ] || lacking+=" $job"; done
    if [[ " ${main[*]}" != *"/$backend/"* ]]; then
      fail "benchmarks on $backend: **none ran**"
    elif [ -n "$lacking" ]; then
      note "jobs that have no benchmark on $backend:$lacking"
    fi
  done
}

# Notes the rate of a benchmark, if criterion has finished with it.
collect() {
  local variant=${1#*/} elements nanoseconds
  local folder=$CRITERION_HOME/${1%%/*}/${variant//\//_}/new
  # This file is the last to be written.
  [ -s "$folder/benchmark.json" ] || return
  elements=$(sed -n 's/.*"Elements":\([0-9]*\).*/\1/p' "$folder/benchmark.json")
  nanoseconds=$(sed -n 's/.*"median":{[^}]*},"point_estimate":\([^,]*\),.*/\1/p' "$folder/estimates.json")
  [[ -n $elements && -n $nanoseconds ]] || return
  outcomes[$1]=$(LC_ALL=C awk "BEGIN { printf \"%.2e\", $elements / $nanoseconds * 1e9 }")
}

# Runs benchmarks until the time `end`. Opening the devices takes seconds, so one process runs them
# all; when one crashes or overruns, a new process takes those after it. A benchmark that starts
# late is cut short sooner, so as to leave `reserve` seconds for each of those that wait.
run_benchmarks() {
  local end=$1 reserve=$2 limit filter is_alive reported=$SECONDS
  shift 2
  while (($# > 0 && SECONDS < end)); do
    limit=$((end - SECONDS - reserve * ($# - 1)))
    limit=$((limit > one_job ? one_job : limit < least_job ? least_job : limit))
    if [ -z "${running[benchmarks]:-}" ]; then
      filter=$(IFS='|' && echo "^($*)\$")
      timeout -k 1 "$(left $((end + 1)))" ./throughput --bench --warm-up-time 0.1 \
        --measurement-time 0.3 --nresamples 1000 "$filter" >>"$out/benchmarks.log" 2>&1 &
      running[benchmarks]=$!
      limit=$((limit + least_job))
    fi
    limit=$((SECONDS + limit < end ? SECONDS + limit : end))
    while :; do
      # Asked first, because a result may arrive just before the process ends.
      kill -0 "${running[benchmarks]}" 2>/dev/null && is_alive=1 || is_alive=0
      collect "$1" && break
      if ((!is_alive || SECONDS > limit)); then
        ((is_alive || SECONDS > end)) && outcomes[$1]='cut short' || outcomes[$1]=failed
        stop benchmarks
        break
      fi
      if ((SECONDS > reported)); then
        report unfinished
        reported=$SECONDS
      fi
      sleep 0.05
    done
    shift
  done
  stop benchmarks
}

# Notes how many of some benchmarks were timed, and names the others. A crash always fails the
# check; a lack of time does so if `on_lack` is `fail`.
tally() {
  local title=$1 on_lack=$2 id timed=0 outcome
  local -A lists=()
  shift 2
  (($# > 0)) || return 0
  for id; do
    if [[ ${outcomes[$id]} == [0-9]* ]]; then timed=$((timed + 1)); else lists[${outcomes[$id]}]+=" $id"; fi
  done
  note "$title: $timed of $# timed"
  [ -z "${lists[failed]:-}" ] || fail "$title, **failed**:${lists[failed]}"
  for outcome in 'cut short' 'not run'; do
    [ -n "${lists[$outcome]:-}" ] || continue
    if [ "$on_lack" = fail ]; then
      fail "$title, **$outcome**:${lists[$outcome]}"
    else
      note "$title, **$outcome** for lack of time: $(wc -w <<<"${lists[$outcome]}"), marked in the table"
    fi
  done
}

# Lines of an id, a tab and its outcome.
rates() {
  local id
  for id in "${ids[@]}"; do [ -z "${outcomes[$id]:-}" ] || printf '%s\t%s\n' "$id" "${outcomes[$id]}"; done
}

# A row for each job and size, and a column for each backend.
rates_table() {
  rates | awk -F '\t' -v backends="${present[*]} ndarray" '
    {
      split($1, parts, "/")
      job = parts[1] substr($1, length(parts[1] parts[2]) + 2)
      if (!(job in seen)) { seen[job]; jobs[++count] = job }
      cells[job, parts[2]] = $2 ~ /^[0-9]/ ? $2 : "**" $2 "**"
    }
    END {
      columns = split(backends, names, " ")
      head = "| Job |"; rule = "|---|"
      for (c = 1; c <= columns; c++) { head = head " " names[c] " |"; rule = rule "---:|" }
      print head; print rule
      for (j = 1; j <= count; j++) {
        row = "| " jobs[j] " |"
        for (c = 1; c <= columns; c++) row = row " " cells[jobs[j], names[c]] " |"
        print row
      }
    }'
}

# The program plots only results that are newer than its own start, so all are dated ahead, and it
# is run once more with nothing to time.
plot() {
  touch -c -d tomorrow "$CRITERION_HOME"/*/*/new/*.json
  timeout -k 1 "$(left "$1")" ./throughput --bench '^$' >>"$out/benchmarks.log" 2>&1 ||
    note "plot: **not drawn**; see benchmarks.log"
  [ ! -e "$CRITERION_HOME/throughput.svg" ] || cp "$CRITERION_HOME/throughput.svg" "$out"
}

# Starts peers/run.py with these arguments, to end by the time `end`.
start_peers() {
  local seconds
  seconds=$(left "$1")
  shift
  TORCHINDUCTOR_CACHE_DIR=$work/torch JAX_COMPILATION_CACHE_DIR=$work/jax \
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0 PYTHONUTF8=1 \
    timeout -k 1 $((seconds + 2)) "$python" -B peers/run.py --seconds "$seconds" "$@" \
    >>"$out/peers.log" 2>&1 &
  running["peers"]=$!
}

# A peer's fault is not Throng's, so nothing here fails the check.
time_peers() {
  if ! command -v "$python" >/dev/null; then
    note "peers: **not run**, as there is no $python"
    return
  fi
  rates >"$work/rates"
  start_peers "$1" --throng "$work/rates" --report "$out/peers.md"
  wait $!
  local status=$?
  unset "running[peers]"
  case $status in
  0) note "peers: all timed" ;;
  3) note "peers: **not run**, as neither PyTorch nor JAX sees a GPU" ;;
  *) note "peers: **some have no figure**; see their table and peers.log" ;;
  esac
}
