// Lets sources that are kept elsewhere import the packages that are installed beside this file.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export async function resolve(name, context, next) {
  try {
    return await next(name, context);
  } catch (error) {
    if (error.code !== "ERR_MODULE_NOT_FOUND" || /^[./]|:/.test(name)) throw error;
    return next(name, { ...context, parentURL: import.meta.url });
  }
}
