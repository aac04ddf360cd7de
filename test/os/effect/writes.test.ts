import { expect, test } from "vitest";
import { commands, makeProject } from "./project.js";

const { classify } = makeProject();

test.each(commands`
  npm test
  make
  frobnicate --help
  constructor
  ./ls
  src/cat f
  /usr/bin/../../tmp/ls
  LS
  python3 -c 'print(1)'
  bash script.sh
  bash -lc ls
  zsh -c ls
  source env.sh
  eval ls
  mkdir -p a/b; touch c; cp f h; mv h i
  echo x > f
  echo x >> f
  echo x &> f
  echo x >| f
  echo x >& f
  ls 2> f
  cat <> f
  > f
  { ls; } > f
  for a in b; do ls; done > f
  echo $(ls > f)
  exec 3> f
  cat < /dev/tcp/localhost/1
  ls | tee f
  PATH=/x ls
  PATH=bin; ls
  http_proxy=x; ls
  LD_PRELOAD=x.so ls
  GIT_EXTERNAL_DIFF=x git diff
  PAGER=x git log
  LC_ALL=zh_CN.GBK bash -c ls
  env A=1 ls
  env -i ls
  export A=1
  for PATH in bin; do ls; done
  read PATH
  printf -v PATH bin
  printf %n PATH
  echo $((PATH = 1))
  echo §{CDPATH:=x}
  ls {PATH}> /dev/null
  set -a
  shopt -s expand_aliases
  ls() { pwd; }
  coproc ls
  sort -o f g
  sort -ro f g
  sort g --output=f
  sort --out=f g
  sort --compress-program=x g
  sort $flags g
  sort "$(cat f)" g
  sort -k $key g
  sort {-o,f} g
  sort -"o" f g
  sort $'\x2do' f g
  x='-o f'; sort $x g
  x=g; true && x=-of; sort $x
  x=g; for i in 1 2; do sort $x; x=-of; done
  x=g; while true; do x=-of; break; x=g; done; sort $x
  x=-of; (x=g); sort $x
  x=-of; x=g | true; sort $x
  cd odd && sort *
  ls | xargs sort
  uniq f g
  uniq src/*.ts
  uniq {1..2}
  uniq $(seq 2)
  xxd f g
  xxd -ps f g
  base64 -o f
  tree -o f
  tree -Io a f
  file -C
  date -s tomorrow
  date 01010000
  hostname other
  ps axe
  rg --pre ./x a
  rg --hostname-bin=x a
  rg "$pattern"
  rg -z a
  fd -x touch
  sed -i s/a/b/ f
  sed -ni p f
  sed --in-pl s/a/b/ f
  sed 'w out' f
  sed -n 's/a/b/w out' f
  sed -e p -e 'W out' f
  sed 's/[/]/x/w out/' f
  sed -f script f
  sed "$script" f
  sed -n p f -i
  awk '{print > "out"}' f
  awk '{printf("%s", $0) >> "out"}' f
  awk -f script f
  awk -i inplace 1 f
  awk '@load "x"'
  awk 'BEGIN {ARGV[1]="x"}'
  find . -fprint out
  find . -exec touch {} +
  find . $action
  find . -exec echo $x \;
  git add -A && git commit -m "rm -rf"
  git checkout main
  git checkout -b fix
  git restore --staged f
  git reset HEAD~1
  git push origin main
  git fetch
  git stash
  git branch new
  git tag v1
  git remote add a b
  git config user.name x
  git config edit
  git symbolic-ref HEAD refs/heads/x
  git diff --output=f
  git diff --outp=f
  git log -U --output=f
  git log --pretty --output=f
  git diff --ext-diff
  git log $x
  git grep -Ovim a
  git -c core.fsmonitor=x status
  git --exec-path=x status
  git my-alias
  echo $((a + $(cat f)))
  read x < f; echo $((x))
  [[ $(cat f) -eq 1 ]]
  echo §{!x}
  echo §{x@P}
  echo §{a[$(cat f)]}
  test -v "$x"
  [ $x ]
`)("%j is a write", async (command) => {
  expect((await classify(command)).effect).toBe("write");
});

test("a variable in env makes a read a write, unless it is harmless", async () => {
  expect((await classify("ls", { LD_DEBUG: "all" })).effect).toBe("write");
  expect((await classify("ls", { NO_COLOR: "1" })).effect).toBe("read");
  expect((await classify("ls", {})).effect).toBe("read");
  expect((await classify("$A x", { A: "rm" })).effect).toBe("destructive");
});
