/** The server's WebAssembly in base64. `../build.js` writes the script. */
export declare const WASM: string;
