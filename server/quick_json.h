#ifndef SERVER_QUICK_JSON_H
#define SERVER_QUICK_JSON_H

#include <jansson.h>

/* As json_loadb with JSON_REJECT_DUPLICATES, but several times as fast on numbers. NULL for text that is not valid, and
 * for some that is: json_loadb then has the last word. */
json_t *quick_json_load(const char *text, size_t bytes);

#endif
