export type { CutOptions, Direction, Network } from "./network.js";
export {
  createTestPair,
  type TestClient,
  type TestClientOptions,
  type TestPair,
  type TestPairOptions,
} from "./pair.js";
