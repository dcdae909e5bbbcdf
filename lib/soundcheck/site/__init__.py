"""From notebooks to the site: papermill executes each chapter, and Quarto renders it. Also starting a report."""
