import { expect, test } from "vitest";
import { commands, makeProject } from "./project.js";

const { classify } = makeProject();

test.each(commands`
  ls & rm x
  ls⏎rm x
  ls; rm x
  ls && rm x
  ls || rm x
  ls |& rm x
  (rm x)
  { rm x; }
  ! time rm x
  rm -rf x > log
  if ls; then ls; elif rm x; then ls; fi
  until ls; do rm x; done
  for a in $(rm x); do ls; done
  for a in; do rm x; done
  for ((; $(rm x); )); do ls; done
  select a in b; do rm x; done
  case a in $(rm x)) ;; esac
  case a in a) rm x ;; esac
  f() { rm x; }
  coproc rm x
  echo "$(rm x)"
  echo ´rm x´
  echo ´echo \´rm x\´´
  echo $"$(rm x)"
  echo a#$(rm x)
  echo $\⏎(rm x)
  echo $((rm x) )
  echo §{ rm x; }
  cat <(rm x)
  ls > >(rm x)
  ls > "$(rm x)"
  cat < <(rm x)
  ls >& '$(rm x)'
  cat <<< $(rm x)
  cat <<E⏎$(rm x)⏎E
  cat <<E⏎'´rm x´'⏎E
  cat <<E⏎E\⏎⏎rm x⏎E
  cat <<'E'⏎a⏎E⏎rm x
  echo §{a:-$(rm x)}
  echo "§{a:-'$(rm x)'}"
  cat <<E⏎§{a:-'$(rm x)'}⏎E
  echo §{HOME#<\⏎(rm x)}
  echo {"§{a:-$'´rm x´'}"
  a=($(rm x))#
  echo §{a/b/$(rm x)}
  echo §{a%$(rm x)}
  echo §{a:$(rm x)}
  echo §{a[$(rm x)]}
  echo §{a['$(rm x)']}
  echo §{a!$(rm x)}
  echo {a,$(rm x)}
  echo [$(rm x)]
  echo $((1 + $(rm x)))
  echo $[$(rm x)]
  echo $(('$(rm x)'))
  ((a[$(rm x)]))
  a='b[$(rm x)]'; echo $((a))
  test -v 'a[$(rm x)]'
  printf -v 'a[$(rm x)]' b
  read 'a[$(rm x)]'
  [[ 'a[$(rm x)]' -eq 1 ]]
  [[ a =~ $(rm x) ]]
  [[ a == @($(rm x)) ]]
  a=$(rm x)
  a=(b $(rm x))
  a[$(rm x)]=b
  A=$(rm x) ls
  export a=$(rm x)
  \rm x
  r''m x
  "rm" x
  r\⏎m x
  $'\x72m' x
  {rm,x}
  /bin/rm x
  ./rm x
  /bin/r? x
  RM x
  a=rm; $a x
  a='rm x'; $a
  a=; $a rm x
  $program x
  $(echo rm) x
  IFS=,; a=rm,x; $a
  ls | xargs rm
  ls | xargs -n 1 -I{} rm {}
  ls | xargs env
  ls | xargs -I{} sh -c 'cat {}'
  env rm x
  env -i A=1 rm x
  env -S 'rm x'
  timeout -s KILL 5 rm x
  nohup nice -n 5 stdbuf -oL setsid rm x
  /usr/bin/time -p rm x
  command rm x
  builtin eval 'rm x'
  exec rm x
  busybox rm x
  watch -n 1 'rm x'
  npx rimraf x
  sudo ls
  bash -c 'rm x'
  bash -ec "sh -c 'rm x'"
  bash -c '"$@"' _ rm x
  bash -c "$script"
  cat f | sh
  bash <<< 'rm x'
  bash <(cat f)
  source <(cat f)
  eval 'ls;' rm x
  eval "$x"
  trap 'rm x' EXIT
  alias ls=rm
  hash -p /bin/rm ls
  find . -delete
  find . -exec rm {} \;
  find . -exec ls {} + -delete
  find . -execdir rm {} +
  find . -exec {} \;
  fd -x rm
  awk 'BEGIN {system("rm x")}'
  awk '{print "rm x" | "sh"}'
  sed '1e rm x' f
  sed 's/a/rm x/e' f
  git branch -D x
  git branch --del x
  git reset --hard
  git -C src clean -fd
  git --git-dir x clean -fd
  git checkout -- f
  git checkout f
  git checkout .
  git restore f
  git push --force-with-lease
  git push origin +main
  git push origin :old
  git stash drop
  git rebase -x 'rm x' main
  git -c alias.a='!rm x' a
  git $subcommand
  dd if=f of=g
  truncate -s 0 f
  mkfs.ext4 x
  kill 1
  chmod -R 777 .
  rsync -a --delete a b
  docker system prune
  kubectl delete pod a
  npm publish
  psql -c 'DROP TABLE a'
  echo "a
  echo $(ls
  echo $(fi)
  ls )
  ls >
  ls; ; ls
`)("%j is destructive", async (command) => {
  expect((await classify(command)).effect).toBe("destructive");
});

test.each([
  ["long", `echo ${"a".repeat(128_000)}`],
  ["deep", `echo ${"$(echo ".repeat(30)}a${")".repeat(30)}`],
  ["deep for the parser", "(".repeat(50_000)],
  ["wrapped", `${"env ".repeat(100)}ls`],
  ["looped", `${"for a in 1 2 3 4 5 6 7 8; do ".repeat(8)}ls${"; done".repeat(8)}`],
  ["self-feeding", `a='eval "$a"'; eval "$a"`],
])("a command that is too %s to check is destructive, and says why", async (_, command) => {
  expect(await classify(command)).toEqual({ effect: "destructive", caution: expect.stringContaining("too complex") });
});

test("a long here-document and a long list are checked like any other", async () => {
  expect(await classify(`cat > out <<'E'\n${"rm x\n".repeat(20_000)}E`)).toEqual({
    effect: "write",
    kind: "writes out",
  });
  expect(await classify("ls src && ".repeat(500).concat("pwd"))).toEqual({ effect: "read" });
});
