import { expect, test } from "vitest";
import { SLOW } from "../hosts/packed.js";
import { blocksOf, emptyProject, TUTORIAL } from "./follow.js";

const inLanguage = (wanted: string) => blocksOf(TUTORIAL).filter(({ language }) => language === wanted);

test("the tutorial's steps, from an empty folder, print what it shows", SLOW, async () => {
  const [prompt, denied, allowed, fixed, ...unchecked] = inLanguage("text").map(({ code }) => code);
  expect(unchecked).toEqual([]);
  expect(inLanguage("sh")).toHaveLength(5);
  const { run, save, read } = await emptyProject();
  for (const words of ["npm init", "mkdir project"]) await (await run(TUTORIAL, words)).succeeds();
  save(TUTORIAL);

  for (const [answer, printed, file] of [
    ["Deny", denied, "Helo, world\n"],
    ["Allow once", allowed, fixed],
  ] as const) {
    const agent = await run(TUTORIAL, "agent.ts");
    const client = await run(TUTORIAL, "client.ts");
    await client.see(prompt);
    expect(read("project/greeting.txt")).toBe("Helo, world\n");
    await client.choose(answer);
    await Promise.all([agent.succeeds(), client.succeeds()]);
    expect(agent.screen()).toContain(printed);
    expect(read("project/greeting.txt")).toBe(file);
  }
  await (await run(TUTORIAL, "cat ")).see(fixed);
});
