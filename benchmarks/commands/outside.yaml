setup:
  - spadework train gym:Pendulum-v1 --algo sac --steps 1000 --out pendulum
cases:
  - name: "`--help`, `list`"
    sizes: the help, and the list of tasks
    small: spadework --help
    large: spadework list
  - name: "`list TASK`"
    sizes: Pendulum, and earthworks
    small: spadework list gym:Pendulum-v1
    large: spadework list earthworks-tracked
  - name: Completion in a shell
    sizes: a command, and a task
    small: _ARGCOMPLETE=1 COMP_LINE='spadework tr' COMP_POINT=12 spadework 8>/dev/null
    large: _ARGCOMPLETE=1 COMP_LINE='spadework train q' COMP_POINT=17 spadework 8>/dev/null
  - name: "`train gymnax:Pendulum-v1`"
    sizes: 100,000 and 1,000,000 steps
    small: spadework train gymnax:Pendulum-v1 --steps 1e5 --out $OUT
    large: spadework train gymnax:Pendulum-v1 --steps 1e6 --out $OUT
  - name: "`eval` on `gym:Pendulum-v1`"
    sizes: 10 and 100 episodes
    small: spadework eval pendulum --episodes 10
    large: spadework eval pendulum --episodes 100
  - name: "`render` on `gym:Pendulum-v1`"
    sizes: 1 and 9 episodes
    small: spadework render pendulum -o $OUT.gif
    large: spadework render pendulum --grid 3x3 -o $OUT.gif
