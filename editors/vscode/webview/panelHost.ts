import type { PanelActions } from "../src/messages";
import { actions } from "./host";

export const host = actions<PanelActions>();
