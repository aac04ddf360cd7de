// The release wrote these values into the stores in 0.1.0/, so they cannot change.
const BYTES = new Uint8Array([0, 1, 127, 128, 255]);

export const DATA = { bytes: BYTES, text: "żółć \ud800", numbers: [-1, 0.5, 2 ** 53 - 1], nothing: null };
export const IMAGE = { type: "image", mimeType: "image/png", data: BYTES } as const;
