"""From notebooks to the site: papermill executes each chapter, and Quarto renders it."""
