import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FOR_CONVERSATION, person } from "../../support/approvals.js";
import { startShell } from "../shell/start-shell.js";
import { commands, makeProject } from "./project.js";

const files = "a b kept kept.gz log.7 box/a box/sub/x one/sub/x two/sub/y".split(" ");
const { classify } = makeProject({ ...Object.fromEntries(files.map((file) => [file, "text"])), app: "#!/bin/sh" });

test.each(commands`
  mv a kept
  /bin/mv -f -- a kept
  mv a box
  mv b a box/
  mv -t box a
  mv --target=box a
  mv -n -f a kept
  cd box && mv ../b a
  cd box; cd nowhere; mv ../b sub/x
  timeout 5 bash -c 'mv a kept'
  mv a new; mv b new
  mv a new; echo > new
  mv box new; echo > new/a
  mv one/sub/x box/sub/x two/
  for x in a b; do mv $x new; done
  ln -s kept new && echo > new
  find . -name a -exec cp {} box \;
  cp a kept
  cp [a] box
  cp -r one/sub box
  cp -r one/. box
  cp -rT one box
  cp --parents one/sub/x .
  cp a "$(cat b)"
  cp a BASE/home/anything
  cp a links/out/anything
  ln -sf a kept
  ln -f box/a
  ln -sfn box links/deep
  install -m 644 a kept
  rsync -a one/ box
  rsync -a -e ssh host:a kept
  scp host:dir/a box
  git mv -f a kept
  echo > kept
  > kept
  ls 2> kept
  ls &> kept
  ls >| kept
  ls >& kept
  echo 1<> kept
  cat > kept <<E⏎x⏎E
  echo > log.$$
  echo > "$(date)"
  echo > links/deep/../../kept
  ls | tee new kept
  ls | sponge kept
  sort -o kept a
  sort -rokept a
  sort a --out=kept
  uniq a kept
  xxd -c 8 a kept
  tree -o kept
  find . -fprint kept
  sed -n 'w kept' a
  awk '{print > "kept"}' a
  curl -sSLo kept localhost
  curl --output-dir box --output a localhost
  curl -O 'http://localhost/x/kept?v=1'
  wget -qO kept localhost
  tar xf x.tar
  tar -xzf x.tgz -C box
  tar --extract --file=x.tar --directory=box
  tar czf kept src
  unzip -oq x.zip
  yes | unzip x.zip -d box
  7z x -y x.7z
  gzip -f kept
  gunzip -f kept.gz
  git diff --output=kept
  pandoc a -o kept
  openssl rand -out kept 8
  npx esbuild a --outfile=kept
`)("%j is destructive", async (command) => {
  expect((await classify(command)).effect).toBe("destructive");
});

test.each(commands`
  mv a new
  mv b box
  mv -n a kept
  mv a f
  mkdir new && mv a new && mv b new
  echo > tmp && mv tmp new
  while true; do mv a new; done
  cp --no-clobber a kept
  cp a new; cp b new
  cp -r two/. box
  cp -r one box
  cp -r box new
  cp src/*.ts box
  cp a BASE/extra/new
  ln -s a kept
  ln -sf a new
  install -d box
  rsync -a two/ box
  rsync -a one box
  scp a host:kept
  echo > new
  echo > new/deep/file
  echo > other.$$
  echo >> kept
  ls &>> kept
  ls | tee -a kept
  sort -o new kept
  sed -i s/a/b/ kept
  awk '{print >> "kept"}' a
  curl -o new localhost/kept
  curl -o /dev/null localhost/kept
  curl -o - localhost/kept
  wget localhost/kept
  tar tf x.tar
  tar xkf x.tar
  tar czf new.tgz kept
  mkdir new && tar xf x.tar -C new
  unzip x.zip
  unzip -o kept -d new
  gzip kept
  gcc -o app a
  frobnicate -o json kept
`)("%j is only a write", async (command) => {
  expect((await classify(command)).effect).toBe("write");
});

test("a verdict does not tell which files exist outside the roots", async () => {
  const verdicts = await Promise.all(["private-name", "missing"].map((name) => classify(`echo > ~/${name}`)));
  expect(verdicts.map(({ effect }) => effect)).toEqual(["destructive", "destructive"]);
});

describe.each([
  ["the client", (approve) => ({ listen: { trust: "ask", approve } })],
  ["the server", (approve) => ({ server: { policy: { trust: "ask" }, approve } })],
])("when %s asks", (_, pair) => {
  async function start(...answers) {
    const someone = person(...answers);
    const { bash, root } = await startShell({}, pair(someone.approve));
    const put = (name) => writeFileSync(join(root, name), name);
    return { ...someone, bash, put, precious: () => readFileSync(join(root, "precious"), "utf8") };
  }

  test("a grant for mv covers new names, and not one that is taken", async () => {
    const { bash, put, asked, precious } = await start(FOR_CONVERSATION, false);
    for (const name of ["a", "c", "precious"]) put(name);
    expect([(await bash("mv a b")).ok, (await bash("mv b d")).ok]).toEqual([true, true]);
    expect((await bash("mv c precious")).error).toMatchObject({ code: "denied", ran: "no" });
    expect(asked).toMatchObject([
      { effect: "write" },
      { effect: "destructive", reason: expect.stringContaining("It replaces precious.") },
    ]);
    expect(precious()).toBe("precious");
  });

  test("a file that appears while the person decides is not replaced", async () => {
    const { bash, put, next, precious } = await start();
    put("a");
    const outcome = bash("mv a precious");
    const prompt = await next();
    put("precious");
    prompt.answer(true);
    expect([(await outcome).error.category, precious()]).toEqual(["conflict", "precious"]);
  });
});
