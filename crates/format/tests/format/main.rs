mod forms;
mod properties;
