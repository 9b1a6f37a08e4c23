// html`<p>${value}</p>` builds elements. A value always becomes text, never markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
