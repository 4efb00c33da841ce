// What encoding.py sends. On the way, each Column is a letter for its type and then base64.

/** @typedef {Float32Array | Float64Array | Uint8Array} Column */
/** @typedef {[number, number]} Span */
/** @typedef {[number | null, number | null]} Pins */
/** @typedef {[number, string][]} Ticks */
/** @typedef {Record<string, Column>} Places The x of each point on other axes, by their labels. */

/**
 * @typedef {object} Summary A long series in buckets.
 * @property {Column} x
 * @property {Column} low
 * @property {Column} high
 * @property {Column} mean
 * @property {Column} count
 * @property {Column} gaps 1 for each bucket that holds a NaN or an infinity.
 * @property {Column} [smooth]
 * @property {Places} places
 */

/**
 * @typedef {object} Mark The fields of the classes in marks.py.
 * @property {"series"|"line"|"band"|"interval"|"bars"|"points"|"rule"|"image"|"images"|"heatmap"} kind
 * @property {string} [color]
 * @property {string} [label]
 * @property {number} [alpha]
 * @property {number} [width]
 * @property {string} [dash]
 * @property {string} [detail]
 * @property {boolean} [dots]
 * @property {number} [order]
 * @property {Column} [x] For bars, their left edges.
 * @property {Column} [y]
 * @property {Column} [low]
 * @property {Column} [high]
 * @property {Column} [rows]
 * @property {Column} [runs]
 * @property {Places} [places]
 * @property {Summary} [summary]
 * @property {number} [window]
 * @property {number} [smoothing] The window that the reader chose, or else `window`.
 * @property {boolean} [whole]
 * @property {boolean} [smooths]
 * @property {boolean} [mean_only]
 * @property {boolean} [plays]
 * @property {boolean} [opens]
 * @property {Mark} [unmoved] The same on its own x axis, where the reader has chosen another.
 * @property {string} [metric]
 * @property {boolean} [stairs]
 * @property {boolean} [hover]
 * @property {string} [marker]
 * @property {number} [at]
 * @property {boolean} [upright]
 * @property {string} [source]
 * @property {number} [density]
 * @property {number[]} [steps]
 * @property {string[]} [assets]
 * @property {number} [row]
 * @property {string} [name]
 * @property {number} [value]
 * @property {Span | null} [bounds]
 */

/** @typedef {{colors: string[], low: number, high: number, ends: string[], log: boolean, names: string[]}} ColorScale */

/**
 * @typedef {object} Heatmap As in map_marks.py. Each array is a flat column for each position.
 * @property {number[]} shape Rows, columns, and the numbers in a cell.
 * @property {Column[]} values
 * @property {string[]} names
 * @property {ColorScale} scale
 * @property {Column[]} kinds
 * @property {{label: string, color: string, sign: string, shows: number}[]} covers
 * @property {boolean} numbered
 */

/** @typedef {{chosen: Column[], moves: number[][], names: string[]}} Arrows */
/** @typedef {{spots: ([number, number | null, number | null] | null)[], color: string}} Highlight */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} subtitle
 * @property {string} title_color
 * @property {string} note
 * @property {boolean} bare
 * @property {boolean} fixed
 * @property {string} x_label
 * @property {string} y_label
 * @property {boolean} cropped
 * @property {Pins} x_limits
 * @property {Pins} y_limits
 * @property {string} y_scale
 * @property {Ticks | null} x_ticks
 * @property {Ticks | null} y_ticks
 * @property {boolean} whole_x
 * @property {number} weight
 * @property {Mark[]} marks
 * @property {LegendEntry[]} legend
 * @property {number[]} held_x
 * @property {number[]} held_y
 */

/** @typedef {[string, string, string, number, string]} LegendEntry Label, colour, mark, alpha, remark. */
/** @typedef {{title: string, subtitle: string, legend: LegendEntry[]}} Heading */
/** @typedef {{version: number, charts: Chart[]}} Panel */

/**
 * @typedef {object} State The whole of a view, but for its assets.
 * @property {number} count Of the states sent before it.
 * @property {number} time When it was sent, in seconds since 1970.
 * @property {boolean} live Whether more is coming.
 * @property {{text: string, fraction: number | null, recovery: string} | null} status
 * @property {boolean} said_above Whether another output has the status.
 * @property {number} columns
 * @property {[number, number]} size Of a panel.
 * @property {[number, number][]} clips The row and the time of each evaluation that has one.
 * @property {boolean} clips_coming Whether more are being rendered.
 * @property {string} clip_note Why a clip may be missing.
 * @property {Heading | null} heading
 * @property {{captions: string[], start: number} | null} slider
 * @property {number} pause Seconds that are meant to pass between states.
 * @property {{run: string, logged: number, has_all: boolean} | null} [completions]
 * @property {Panel[]} panels
 */

/** @typedef {[string, string | null, string | null][]} StyledText Text, colour and background. */

/**
 * @typedef {object} Asset A picture, a clip, the closed panels, a group or a script. It is sent once.
 * @property {string} [source]
 * @property {StyledText[]} [texts]
 * @property {number[]} [order] The text of each frame.
 * @property {number} [fps]
 * @property {number} [row] Of a clip's evaluation.
 * @property {number} [time] Of that evaluation, which another may replace in its row.
 * @property {string} [caption]
 * @property {string[]} [names] Of the closed panels.
 * @property {Panel[]} [panels]
 * @property {string} [run] Of a group.
 * @property {string} [code] Of the completions' viewer.
 */

/** @typedef {[string | null, string]} Message A role and its text. With no role it is nbviz's note. */
/** @typedef {number | string | null} Score An infinity is text. */

/**
 * @typedef {object} Group A prompt and its completions, the best first.
 * @property {string} run
 * @property {number} number
 * @property {number} step
 * @property {number} of_step How many completions its step had when it was sent.
 * @property {number} size How many it has, which may be more than it holds.
 * @property {boolean} tied
 * @property {Message[]} prompt
 * @property {Message[][]} completions
 * @property {Score[]} rewards
 * @property {[string, Score[]][]} scores
 * @property {Score[]} [advantages]
 * @property {Score[]} [tokens]
 * @property {Score[]} [cut_off]
 * @property {string} [key] The prompt as one text, once the page has needed that.
 * @property {number} [letters] The same for its size.
 */

/** @typedef {{row?: number, step?: string, noun?: string, opens?: number, hint?: string}} Target Of a click: an evaluation, a training episode, or a step's completions. */

/** @typedef {{state?: State, assets?: Record<string, Asset>}} Update */

/**
 * @typedef {object} Edited A state, as stream.py sends it.
 * @property {Omit<State, "panels" | "clips" | "heading" | "slider">} head
 * @property {number} level
 * @property {number | null} base The count of the state that the edits change.
 * @property {(string | number)[]} edits Of the JSON of the rest.
 */

/** @typedef {"outputs" | "kernel" | "lost"} Link What brings a view its updates. */

/**
 * @typedef {object} Settings What the reader has chosen. No update changes it.
 * @property {number} smoothing 0 leaves each series its own.
 * @property {string} scale "" leaves each chart its own.
 * @property {string} axis
 * @property {number} last
 * @property {Map<string, Span>} zoom By the label of the axis.
 * @property {Set<string>} hidden
 * @property {Set<string>} opened The metrics that were opened from the search.
 * @property {Target | null} chosen The evaluation or training episode that was clicked.
 */

export {};
