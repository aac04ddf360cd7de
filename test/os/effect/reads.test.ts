import { expect, test } from "vitest";
import { commands, makeProject } from "./project.js";

const { classify } = makeProject();

test.each(commands`
  ls
  ls -la src/ && pwd
  /bin/ls -l
  cat f g | head -n 20
  cat .env
  head -50 src/a.ts; tail -n +5 src/b.ts
  wc -l src/*.ts src/**/*.ts
  cat src/{a,b}.ts
  cat BASE/root/f BASE/extra/e
  cat src/../f links/deep/c.ts
  cat "$PWD/f" $(pwd)/g
  grep "rm -rf" notes.txt
  grep -rn "/api/users" src --include='*.ts' --exclude-dir=node_modules
  grep -e /etc/passwd -e ../x f
  grep -A 3 -B3 '../../lib' src/a.ts
  grep -rn TODO . | grep -v node_modules | head
  grep -c '$(rm x)' f
  grep foo *
  rg -n --hidden -g '!dist' '/usr/bin' src
  rg -t ts -C 2 'foo\(' | head -40
  rg --files | wc -l
  rg foo src/*.ts
  fd -e ts config src
  sort f | uniq -c
  sort -t/ -k2,2 -rn f | uniq -c | sort -rn | head
  cut -d / -f 2 f | tr / _
  sed -n '10,20p' src/a.ts
  sed -n '/^import/,/^$/p;5q' src/a.ts
  sed -E 's/[[:space:]]+$//; s|/usr|/opt|g' f
  sed -e 1d -e '$d' f
  sed -n '/start/,/end/{/x/!p}' f
  awk '{print $1}' f
  awk -F: 'NR>=5 && NR<=10 {print NR": "$0}' f
  awk '/a|b/ {n++} END {print n}' f
  awk '$3 > 100' f
  jq -r '.scripts | keys[]' package.json
  jq --arg p /api '.[$p] // ..' f
  find . -name '*.ts' -not -path '*/node_modules/*' -type f
  find src \( -name a -o -name b \) -mtime -1 -print0 | xargs -0 wc -l
  find . -name '*.ts' -exec grep -l foo {} +
  find src -type f -exec sed -n 1p {} \;
  find . -name -delete
  find src -type f | sort | head -5 | xargs -I{} head -1 {}
  git ls-files | grep test | xargs wc -l
  grep -rl foo src | xargs grep -n bar
  wc -l $(git ls-files '*.ts')
  tree -L 2 -I node_modules
  du -sh src && df -h .
  diff -u f g
  diff <(sort f) <(sort g)
  file f; stat -c '%s /%n' f
  xxd -l 64 f
  date +%Y/%m/%d
  git status
  git status --short --branch
  git log --oneline 2>/dev/null
  git log -5 --pretty=format:'%h %s' --since='2 weeks ago' -- src
  git --no-pager diff --stat HEAD~3..HEAD
  git diff --cached -U5 -- src/a.ts
  git diff $(git merge-base main HEAD) --name-only
  git log @{u}..HEAD
  git show HEAD:src/a.ts
  git -C src log -n 3
  git -c color.ui=never diff
  git blame -L 10,20 src/a.ts
  git grep -n /api/ -- src
  git branch -a; git branch --show-current; git branch --list 'fix*'
  git tag; git remote -v; git stash list; git worktree list
  git config user.name; git config --get remote.origin.url
  git rev-parse --abbrev-ref HEAD
  node --version && npm -v && python3 --version
  which node; command -v rm; type rm
  ps aux | grep node
  env | sort
  echo rm -rf /
  echo $HOME "$(date)" ´pwd´
  printf '%s\n' a b
  ls # ; rm x
  ls > /dev/null 2>&1
  ls &>/dev/null; echo x >&2
  ls | tee /dev/stderr
  wc -l < f
  cat <<'E'⏎$(rm x)⏎E
  cat <<E⏎today: $(date)⏎E
  grep a <<< "rm x"
  cd src && ls ..
  cd src; cat ../f
  cd src 2>/dev/null && cat ../f
  cd missing && ls
  (cd src/deep && cat ../../f); cat f
  { ls; pwd; } | cat
  test -f f && echo yes || echo no
  [ -d src ] && [ "$a" = "$b" ]
  [[ -f f && $a == /x* ]]
  [ $(wc -l < f) -gt 3 ]
  if grep -q a f; then echo a; elif true; then echo b; else echo c; fi
  case $a in /x*) ls ;; *) pwd ;; esac
  for f in src/*.ts; do echo "== $f"; sed -n 1,5p "$f"; done
  for d in src odd; do (cd $d && ls); done
  for f in $(git ls-files); do wc -l "$f"; done
  for f in src/*.ts; do ls "§{f%.ts}.js"; done
  for i in {1..3}; do sed -n "§{i}p" f; done
  for ((i = 0; i < 3; i++)); do echo $i; done; for ((i = 0; i < 3; i++)); do echo $((i * 2)); done
  n=0; for f in a b; do n=$((n + 1)); done; echo $n
  find src -type f | while IFS= read -r f; do head -1 "$f"; done
  while read f; do cat "$f"; done < <(git ls-files)
  FILE=src/a.ts; head $FILE
  LC_ALL=C sort f
  set -euo pipefail; ls
  timeout 5 nice -n 10 env command ls
  time ls
  ! ls
  bash -c 'ls | wc -l'
  sh -c 'cat "$1"' _ f
  'l'"s" \-l
  echo §{a:-b} §{#a} §{a/x/y} §{a:1:2}
`)("%j is a read, with no caution", async (command) => {
  expect(await classify(command)).toEqual({ effect: "read" });
});
