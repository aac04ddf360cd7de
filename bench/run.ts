// npm run bench -- [measure ...] [--rounds N] [--chart FILE]
import { writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { devices } from "./devices.js";
import { footprintMeasures } from "./footprint.js";
import { imports } from "./imports.js";
import { listens } from "./listens.js";
import { prompts } from "./prompts.js";
import { recovery } from "./recovery.js";
import { chart, printTargets } from "./report.js";
import { roundTrips } from "./round-trips.js";
import { sandbox } from "./sandbox.js";
import { slowLink } from "./slow-link.js";
import { panels, speedMeasures } from "./speed.js";
import { tenantMeasures } from "./tenants.js";

const measures: Record<string, (rounds: number) => Promise<void>> = {
  ...speedMeasures,
  ...footprintMeasures,
  imports,
  listens,
  devices,
  recovery,
  sandbox,
  ...tenantMeasures,
  "slow-link": slowLink,
  "round-trips": roundTrips,
  prompts,
};
const options = { rounds: { type: "string", default: "25" }, chart: { type: "string" } } as const;
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const rounds = Number(values.rounds);
const unknown = positionals.find((name) => !Object.hasOwn(measures, name));
if (unknown) throw new Error(`There is no measure "${unknown}". There are: ${Object.keys(measures).join(", ")}.`);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds must be a whole number of at least 1.");

const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${machine}, ${process.platform}, Node ${process.versions.node}, ${rounds} rounds.`);
for (const name of positionals.length > 0 ? positionals : Object.keys(measures)) await measures[name]?.(rounds);
printTargets();
if (values.chart) writeFileSync(values.chart, chart(panels));
