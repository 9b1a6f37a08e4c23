// What every part is built with: the template tag, and the state that the whole page shares.

import htm from "htm";
import { createContext, h } from "preact";
import { useContext } from "preact/hooks";

// html`<p>${value}</p>` builds elements. A value always becomes text, never markup.
// As in JSX, a line break beside a tag or a value is no space: write ${" "} for one.
export const html = htm.bind(h);

// There are three contexts, so that a part is not drawn again each time the server's state changes.

/** The view that the address asks for, with its period and zone filled in. */
export const View = createContext();
export const useView = () => useContext(View);

/** `{state, outage}`: the store's span, brands and sources; and `{error, since}` while it does not answer. */
export const Server = createContext();
export const useServer = () => useContext(Server);

/** False under the read-only token. The page then offers nothing that would change the store. */
export const MayChange = createContext();
export const useMayChange = () => useContext(MayChange);
