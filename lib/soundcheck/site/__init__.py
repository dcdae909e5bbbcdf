"""From chapters to the site: papermill executes them into a Quarto project, and Quarto renders that."""
