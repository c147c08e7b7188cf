struct thing {
  char *name;
  void *data;
};

int lib_parse(const char *text);
int lib_read(void *buffer, int size);
int lib_start(void *context);
void lib_set_name(struct thing *, char *name);
void lib_take(char *text);
void lib_text(char *text, void (*destructor)(void *));
