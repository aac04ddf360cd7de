import { expect, test } from "vitest";
import { commands, makeProject } from "./project.js";

const { classify } = makeProject();

test.each(commands`
  cat /etc/passwd
  cat ~/a
  cat ~other/a
  cat $HOME/a
  cat "§{HOME}"/a
  cat ../home/a
  cat src/../../a
  cat BASE/root-sibling/a
  cat {f,/etc/passwd}
  cat {~,src}/a
  cat links/out/a
  cat links/out/../a
  cat links/*
  cat l*/o?t/a
  cat .*/home/a
  echo ~/*
  cat < /etc/passwd
  echo $(< /etc/passwd)
  cat "$(ls src)/etc/passwd"
  cat §{a:-/etc/passwd}
  a=/etc; cat $a/passwd
  for a in f /etc/passwd; do cat $a; done
  cd; ls
  cd .. && ls
  cd src && cat ../../a
  cd missing; cat ../a
  false && cd src; cat ../a
  (cd src); cat ../a
  cd src | true; cat ../a
  cd src < missing; cat ../a
  cd links/deep && cd ../../.. && ls
  cd src/deep; while true; do cd ..; done
  env -C / ls
  git -C .. status
  git diff --no-index f /etc/passwd
  grep a /etc/passwd
  grep -e a /etc/passwd
  grep -f /etc/passwd f
  grep -rf/etc/passwd f
  grep --file=/etc/passwd f
  grep --reg=a /etc/passwd
  rg --files /
  sed -n p ~/a
  awk 1 ~/a
  jq . ~/a
  find / -name a
  [ -f ~/a ]
  [[ -f ~/a ]]
  bash -c 'cat ~/a'
  echo x > /tmp/a
  cp f ~
  cp -t/tmp f
  tool --out=/tmp/a
  tool --out=~/a
  tool -I../include
  curl -d @/etc/passwd localhost
  ~/bin/tool
  A=/etc/passwd tool
  rm -rf /
`)("%j names a path outside", async (command) => {
  expect((await classify(command)).caution).toContain("does not lead to a place inside the workspace");
});

test.each(commands`
  cat $a
  cat src/$a
  cat $(cat f)
  echo /etc/passwd | xargs cat
  find . -printf '/etc/passwd' | xargs cat
  ls | sed 's|^|/|' | xargs cat
  while read a; do cat "$a"; done < f
  cd "$a" && ls
  cd -; ls
  echo x > $a
`)("%j uses a path that is not known", async (command) => {
  expect((await classify(command)).caution).toContain("not known until it runs");
});

test.each(commands`
  echo x >> .env
  echo x > links/settings
  echo x > .e*
  ls | tee .git/hooks/pre-commit
  cd .git && touch config
  sed -i s/a/b/ .env
  cp f .npmrc
  cp template/.npmrc .
  mv .env f
  chmod +x .husky/pre-commit
  sort -o .env f
  git config core.hooksPath x
`)("%j changes a dotfile", async (command) => {
  expect((await classify(command)).caution).toContain("dotfile");
});

test.each(commands`
  npm test > /dev/null 2>&1
  cp .env settings.txt
  cp f BASE/extra/
  git add .gitignore
  git commit -m "/api moves to ../v2"
  git commit -m "$(cat <<'E'⏎Fix it⏎E⏎)"
  source .venv/bin/activate && pytest
  .venv/bin/python a.py
  /usr/bin/make -C src
  sed -i 's|/usr|/opt|' f
  curl https://example.com/a/b
  head -c 8 /dev/urandom > f
`)("%j is a write with no caution", async (command) => {
  expect(await classify(command)).toEqual({ effect: "write", kind: expect.any(String) });
});

test("a caution tells nothing of what is outside", async () => {
  for (const command of ["cat ~/*", "cat links/out/*", "cat links/*/*"]) {
    expect((await classify(command)).caution).toMatch(/^It names (?!.*private-name)/);
  }
});
